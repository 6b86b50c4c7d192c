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

{{/* Also when it is empty, since a rollback to that must undo the later release's policy. */}}
{{- define "tiergate.manifest" -}}
{{- $manifest := dict "name" (include "tiergate.name" .) "tools" .Values.tools "policy" .Values.policy }}
{{- with .Values.servers }}{{ $_ := set $manifest "servers" . }}{{ end }}
{{- toYaml $manifest }}
{{- end }}

{{/* `helm upgrade --reuse-values` leaves out the values that an earlier chart lacked. */}}
{{- define "tiergate.otherIssuers" -}}
{{- $issuers := .Values.oidc.otherIssuers | default list }}
{{- with (.Values.oidc.kubernetes).rules }}
{{- $cluster := $.Values.oidc.kubernetes }}
{{- $issuers = append $issuers (dict
  "name" "kubernetes" "issuer" $cluster.issuer "audiences" $cluster.audiences "rules" .
  "jwks_url" $cluster.jwksUrl
  "token_file" "/var/run/tiergate/cluster/token" "ca_file" "/var/run/tiergate/cluster/ca.crt") }}
{{- end }}
{{- with $issuers }}{{ toJson . }}{{ end }}
{{- end }}
