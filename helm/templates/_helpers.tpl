{{/* Short enough that "-dashboard" still fits in a label. */}}
{{- define "tiergate.name" -}}
{{- $name := ternary .Release.Name (printf "%s-tiergate" .Release.Name) (contains "tiergate" .Release.Name) }}
{{- .Values.fullnameOverride | default $name | trunc 53 | trimSuffix "-" }}
{{- end }}

{{- define "tiergate.release" -}}
app.kubernetes.io/name: tiergate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The component keeps the migration's and the test's pods out of the Service. */}}
{{- define "tiergate.selector" -}}
{{ include "tiergate.release" . }}
app.kubernetes.io/component: gateway
{{- end }}

{{- define "tiergate.labels" -}}
{{ include "tiergate.release" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 }}
{{- end }}

{{- define "tiergate.publicUrl" -}}
{{- if .Values.publicUrl }}
{{- .Values.publicUrl }}
{{- else if .Values.ingress.enabled }}
{{- if .Values.ingress.tlsSecret }}https{{ else }}http{{ end }}://{{ .Values.ingress.host }}
{{- end }}
{{- end }}

{{- define "tiergate.manifest" -}}
{{- if or .Values.tools .Values.policy }}
{{- dict "name" (include "tiergate.name" .) "tools" .Values.tools "policy" .Values.policy | toYaml }}
{{- end }}
{{- end }}
