"""Templates that several tests of plans use. `GROUP` stands for an API group of the test's own."""

CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.GROUP}
spec:
  group: GROUP
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {size: {type: integer}}}
"""
WIDGET = """\
apiVersion: GROUP/v1
kind: Widget
metadata: {name: {{ .Release.Name }}}
spec: {{ .Values.widget | default (dict "size" 1) | toJson }}
"""
