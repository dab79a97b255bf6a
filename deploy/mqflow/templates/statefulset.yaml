{{- include "mqflow.checkMqtt" . }}
{{- $name := include "mqflow.name" . }}
{{- $isAlone := include "mqflow.isAlone" . }}
{{- if and .Values.stateSecretName (not .Values.stateUrl) }}
  {{- fail "stateSecretName holds the keys for stateUrl, which is not set" }}
{{- end }}
# A StatefulSet's pod comes back under its name, and never runs beside its predecessor.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "mqflow.metadata" . | nindent 2 }}
  annotations:
    mqflow/replica-names: {{ include "mqflow.replicaNames" . | quote }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  serviceName: {{ quote $name }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "mqflow.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "mqflow.selector" . | nindent 8 }}
      annotations:
        {{- $own := dict "checksum/job" (sha256sum .Values.job) "prometheus.io/scrape" "true" "prometheus.io/port" (toString .Values.metricsPort) }}
        {{- merge (dict) .Values.podAnnotations $own | toYaml | nindent 8 }}
    spec:
      terminationGracePeriodSeconds: {{ add .Values.stopTimeoutSeconds 10 }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      {{- with pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      containers:
        - name: mqflow
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ quote .Values.image.pullPolicy }}
          command: [mqflow]
          args:
            - run
            - /etc/mqflow/job/{{ $name }}.sql
            - --metrics-address=0.0.0.0:{{ .Values.metricsPort }}
            - --log-format=json
            - --set=mqflow.stop-timeout={{ .Values.stopTimeoutSeconds }}s
            {{- if .Values.stateUrl }}
            - {{ include "mqflow.literal" (printf "--state-dir=%s" .Values.stateUrl) }}
            {{- else if $isAlone }}
            - --state-dir=/var/lib/mqflow
            {{- end }}
            {{- if not $isAlone }}
            - --replica=$(POD_NAME)
            {{- end }}
            {{- if .Values.fromGroup }}
            - --from-group
            {{- end }}
            {{- if .Values.secretName }}
            - --secrets-dir=/etc/mqflow/secrets
            {{- end }}
            {{- range $key, $value := .Values.variables }}
            - {{ include "mqflow.literal" (printf "--var=%s=%s" $key $value) }}
            {{- end }}
            {{- range $key, $value := .Values.settings }}
            - {{ include "mqflow.literal" (printf "--set=%s=%s" $key $value) }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            {{- if .Values.stateUrl }}
            - name: TMPDIR
              value: /var/lib/mqflow
            {{- end }}
          {{- with .Values.stateSecretName }}
          envFrom:
            - secretRef:
                name: {{ quote . }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metricsPort }}
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: job
              mountPath: /etc/mqflow/job
              readOnly: true
            {{- if .Values.secretName }}
            - name: secrets
              mountPath: /etc/mqflow/secrets
              readOnly: true
            {{- end }}
            {{- if or $isAlone .Values.stateUrl }}
            - name: state
              mountPath: /var/lib/mqflow
            {{- end }}
      volumes:
        - name: job
          configMap:
            name: {{ quote $name }}
        {{- with .Values.secretName }}
        - name: secrets
          secret:
            secretName: {{ quote . }}
            defaultMode: 0440
        {{- end }}
        {{- if .Values.stateUrl }}
        - name: state
          emptyDir: {}
        {{- else if $isAlone }}
        - name: state
          persistentVolumeClaim:
            claimName: {{ quote $name }}
        {{- end }}
