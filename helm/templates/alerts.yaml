{{- if .Values.alerts.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "tiergate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tiergate.labels" . | nindent 4 }}
    {{- with .Values.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- /* The operator names a ServiceMonitor's job after the Service. */}}
  {{- $release := printf "namespace=%q, job=%q" .Release.Namespace (include "tiergate.name" .) }}
  {{- .Files.Get "files/alerts.yaml" | replace "RELEASE" $release | trim | nindent 2 }}
{{- end }}
