{{/* Short enough for the labels that a StatefulSet derives from it. */}}
{{- define "mqflow.name" -}}
{{ .Release.Name | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "mqflow.selector" -}}
app.kubernetes.io/name: mqflow
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "mqflow.metadata" -}}
name: {{ include "mqflow.name" . | quote }}
labels:
  {{- include "mqflow.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Not empty if the job is one process with state of its own. */}}
{{- define "mqflow.isAlone" -}}
{{ if and (or .Values.volume.enabled .Values.stateUrl) (le (int .Values.replicas) 1) (not .Values.autoscaling.enabled) }}true{{ end }}
{{- end }}

{{/* How many replicas' names are in use. One process has none of them. */}}
{{- define "mqflow.replicaNames" -}}
{{ if include "mqflow.isAlone" . }}0{{ else }}{{ .Values.replicas }}{{ end }}
{{- end }}

{{/* Kubernetes would expand $(NAME) in an argument. */}}
{{- define "mqflow.literal" -}}
{{ . | replace "$" "$$" | toJson }}
{{- end }}

{{/* The broker goes on dealing messages to the session of an MQTT replica that is gone. */}}
{{- define "mqflow.checkMqtt" -}}
{{- if regexMatch "(?i)'connector'\\s*=\\s*'mqtt'" .Values.job }}
  {{- if .Values.autoscaling.enabled }}
    {{- fail "autoscaling cannot apply to an MQTT job: messages would wait for the replicas that it removes" }}
  {{- end }}
  {{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace (include "mqflow.name" .) }}
  {{- $now := include "mqflow.replicaNames" . }}
  {{- $before := dig "metadata" "annotations" "mqflow/replica-names" $now $running }}
  {{- $keepsAll := or (eq $before $now) (and (ne $before "0") (gt (atoi $now) (atoi $before))) }}
  {{- if not (or $keepsAll .Values.abandonMqttSessions) }}
    {{- fail "messages would wait for the MQTT clients that this removes: empty their sessions first, then set abandonMqttSessions" }}
  {{- end }}
{{- end }}
{{- end }}
