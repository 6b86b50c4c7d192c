apiVersion: v2
name: tiergate
description: A gateway for AI agents' tool calls that stops loops and duplicate side effects.
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.27.0-0"
