# The showcase publishes this one chart under each name and version in ../catalog.yaml.
apiVersion: v2
name: service
description: A stand-in for a service
version: 0.0.0
