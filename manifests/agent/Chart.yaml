apiVersion: v2
name: helmspoke-agent
description: The Helmspoke agent, which dials the hub and runs Helm in its own cluster
type: application
version: 0.2.0
appVersion: 0.2.0
