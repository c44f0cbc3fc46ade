# For shop.py. Copy it to the configuration folder, and add these Apprise connections.
version: 1
catalog:
  levels:
    - name: low
    - {name: high, dags: 2, alert: {conn_id: dq_shop_sms}}
    - {name: critical, dags: 10, alert: {conn_id: dq_shop_phone}}
  owners:
    analytics: {conn_id: dq_shop_analytics}
    finance: {conn_id: dq_shop_finance}
