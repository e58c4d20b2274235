apiVersion: v2
name: helmspoke-hub
description: The Helmspoke hub, which assigns Helm releases to the agents of many clusters
type: application
version: 0.2.0
appVersion: 0.2.0
