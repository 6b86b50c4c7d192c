{{/* Mistakes that the schema cannot see, or could not explain. */}}
{{- define "tiergate.checks" -}}
{{- $values := .Values }}
{{- $keys := ternary (list) (list "TIERGATE_DATABASE_URL" "TIERGATE_SECRET_KEY") $values.embedded.enabled }}
{{- if and $keys (not $values.existingSecret) }}
{{- fail "Set existingSecret to a Secret with the keys TIERGATE_DATABASE_URL and TIERGATE_SECRET_KEY, or set embedded.enabled=true for a trial." }}
{{- end }}

{{- /* Every namespace has this account, so it tells a cluster from `helm template`. */}}
{{- if and $values.existingSecret (lookup "v1" "ServiceAccount" .Release.Namespace "default") }}
{{- $secret := lookup "v1" "Secret" .Release.Namespace $values.existingSecret }}
{{- if not $secret }}
{{- fail (printf "existingSecret: the namespace %s has no Secret %s." .Release.Namespace $values.existingSecret) }}
{{- end }}
{{- range $keys }}
{{- if not (dig "data" . "" $secret) }}
{{- fail (printf "existingSecret: the Secret %s has no %s." $values.existingSecret .) }}
{{- end }}
{{- end }}
{{- end }}

{{- range $name, $place := dict
  "TIERGATE_DATABASE_URL" "existingSecret"
  "TIERGATE_SECRET_KEY" "existingSecret"
  "TIERGATE_SHUTDOWN_DELAY_SECONDS" "shutdown.delaySeconds"
  "TIERGATE_DRAIN_SECONDS" "shutdown.drainSeconds"
}}
{{- if hasKey $values.env $name }}
{{- fail (printf "%s goes in %s, not in env." $name $place) }}
{{- end }}
{{- end }}
{{- if and $values.embedded.enabled $values.autoscaling.enabled }}
{{- fail "The embedded Postgres serves one replica. Turn off autoscaling.enabled or embedded.enabled." }}
{{- end }}
{{- if and $values.ingress.enabled (not $values.ingress.host) }}
{{- fail "Set ingress.host, as in tiergate.example.com." }}
{{- end }}
{{- if and $values.oidc.issuer (not $values.oidc.rules) }}
{{- fail "Set oidc.rules, which say who gets which role. See docs/access.md." }}
{{- end }}
{{- if and $values.oidc.issuer $values.ingress.enabled (not $values.ingress.tlsSecret) (not $values.publicUrl) (not $values.env.TIERGATE_PUBLIC_URL) }}
{{- fail (printf "With oidc and no ingress.tlsSecret, set publicUrl: https://%s if TLS ends at a load balancer, else http://%s." $values.ingress.host $values.ingress.host) }}
{{- end }}
{{- if contains "@" (($values.proxy).url | default "") }}
{{- fail "proxy.url would show its password in the pods' spec. Put it in existingSecret as HTTPS_PROXY and HTTP_PROXY, and set proxy.fromSecret=true." }}
{{- end }}
{{- if and $values.serviceAccount.existingName $values.serviceAccount.annotations }}
{{- fail "The chart does not change the account in serviceAccount.existingName. Annotate it yourself, and remove serviceAccount.annotations." }}
{{- end }}
{{- if and $values.alerts.enabled (not $values.serviceMonitor.enabled) }}
{{- fail "Set serviceMonitor.enabled=true: the alerts select the series that it scrapes." }}
{{- end }}
{{- end }}
