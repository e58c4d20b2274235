# A chain across clusters: the database on east gives its endpoint to the API on west, which gives
# its own to every member of the set checkout.
apiVersion: helmspoke.io/v1
kind: HelmRelease
metadata:
  name: orders-db
spec:
  cluster: east
  chart:
    spec:
      chart: postgres
      version: 16.x
      sourceRef: {kind: HelmRepository, name: charts}
  values: {host: orders-db.east.example, port: 5432}
  produces:
    - {kind: ConfigMap, name: orders-db-endpoint, keys: [host, port], as: orders-db}
---
apiVersion: helmspoke.io/v1
kind: HelmRelease
metadata:
  name: orders-api
spec:
  cluster: west
  chart:
    spec:
      chart: orders-api
      version: 1.x
      sourceRef: {kind: HelmRepository, name: charts}
  valuesRef:
    - {kind: GitRepository, name: config, path: values/orders-api.yaml}
  valuesFrom:
    - kind: HelmRelease
      name: orders-db
      output: orders-db-endpoint
      valuesKey: host
      targetPath: settings.DB_HOST
    - kind: HelmRelease
      name: orders-db
      output: orders-db-endpoint
      valuesKey: port
      targetPath: settings.DB_PORT
  values: {host: orders.west.example}
  produces:
    - {kind: ConfigMap, name: orders-api-endpoint, keys: [host], as: orders-api}
---
apiVersion: helmspoke.io/v1
kind: HelmReleaseSet
metadata:
  name: checkout
spec:
  clusterSelector:
    matchExpressions: [{key: shop.example.com/ring, operator: In, values: [canary, production]}]
  template:
    spec:
      chart:
        spec:
          chart: checkout
          version: 3.1.2
          sourceRef: {kind: HelmRepository, name: charts}
      valuesFrom:
        - kind: HelmRelease
          name: orders-api
          output: orders-api-endpoint
          valuesKey: host
          targetPath: settings.ORDERS_HOST
