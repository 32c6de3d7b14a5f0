# For a scrape job named arauto. Every node reports the database's figures, so those take max().
groups:
  - name: arauto
    rules:
      - alert: ArautoDown
        expr: up{job="arauto"} == 0 or absent(up{job="arauto"})
        for: 2m
        labels: {severity: page}
        annotations:
          summary: The node is down, or refuses Prometheus's key.

      - alert: ArautoDatabaseDown
        expr: arauto_database_up == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: The node cannot read its database.

      - alert: ArautoCommitsFail
        expr: increase(arauto_commit_failures_total[2m]) > 0
        for: 3m
        labels: {severity: page}
        annotations:
          summary: Commits keep failing, so publishes get 503. Check the database's disk.

      - alert: ArautoStalled
        expr: arauto_stalled == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: Delivery has stalled on the node. Its log has the cause.

      - alert: ArautoNoWorkerTakesDeliveries
        expr: max by (job) (arauto_oldest_unleased_delivery_age_seconds) > 60
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Deliveries are due on endpoints that no worker has taken.

      - alert: ArautoDeliveriesLate
        expr: max by (job) (arauto_oldest_due_delivery_age_seconds) > 900
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: A delivery is 15 minutes late. An endpoint is slow or capped, or workers are too few.

      - alert: ArautoMostAttemptsFail
        expr: >
          sum by (job) (rate(arauto_attempts_total{outcome!="success"}[10m]))
          > 0.5 * sum by (job) (rate(arauto_attempts_total[10m])) > 0.2
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Over half of the attempts fail. If many endpoints do, check DNS and egress.

      - alert: ArautoPublishingSlow
        expr: histogram_quantile(0.99, rate(arauto_publish_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: One publish in a hundred waits over half a second for the database.
