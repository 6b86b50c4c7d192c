# Every option that can be on beside the others.
existingSecret: gateway
image: {repository: registry.example.com/tiergate, tag: "1.2"}
imagePullSecrets: [{name: registry}]
tools:
  - name: refund
    tier: financial
    upstream:
      url: ${PAYMENTS_URL}/refunds
      headers: {Authorization: "Bearer ${PAYMENTS_KEY}"}
    spend: {amount: /amount, approve_above: 100.5, max_per_day: 10000000}
policy:
  tiers:
    financial: {max_calls_per_run: 7}
servers:
  docs: {url: "${PAYMENTS_URL}/mcp", resources: true}
prune: true
project: billing
proxy: {url: "http://127.0.0.1:9"}
awsOwnIdentity: true
oidc:
  issuer: http://127.0.0.1:9/issuer
  clientId: tiergate
  audiences: [one, two]
  scopes: [openid, groups]
  advertisedScopes: ["api://tiergate/call"]
  rules: [{when: {groups: ops}, roles: [approver]}]
env: {TIERGATE_MAX_ARGUMENT_BYTES: 2097152, TIERGATE_LOG_LEVEL: debug}
autoscaling: {enabled: true}
service: {annotations: {team: platform}}
serviceAccount: {annotations: {team: platform}}
ingress:
  enabled: true
  className: traefik
  host: tiergate.example.com
  tlsSecret: certificate
  annotations: {team: platform}
networkPolicy:
  enabled: true
  egress: [{ports: [{port: 5432}]}]
serviceMonitor: {enabled: true, labels: {release: prometheus}}
alerts: {enabled: true, labels: {release: prometheus}}
dashboard: {enabled: true}
migration: {annotations: {team: platform}, podAnnotations: {sidecar.istio.io/inject: "false"}}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
priorityClassName: system-cluster-critical
podAnnotations: {team: platform}
podLabels: {team: platform}
extraVolumes: [{name: ca, secret: {secretName: gateway}}]
extraVolumeMounts: [{name: ca, mountPath: /etc/postgres, readOnly: true}]
