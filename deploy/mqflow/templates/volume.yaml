{{- if and (include "mqflow.isAlone" .) (not .Values.stateUrl) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "mqflow.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.volume.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote .Values.volume.size }}
{{- end }}
