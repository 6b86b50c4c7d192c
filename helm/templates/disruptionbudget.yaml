{{- if and .Values.podDisruptionBudget.enabled (not .Values.embedded.enabled) -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "tiergate.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tiergate.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  # A pod that cannot start, as while the database is down, should not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tiergate.selector" . | nindent 6 }}
{{- end }}
