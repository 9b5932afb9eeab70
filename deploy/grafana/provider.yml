apiVersion: 1
providers:
  - name: langid
    type: file
    options:
      path: /etc/grafana/dashboards
