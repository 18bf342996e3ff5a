groups:
  - name: segue-money
    rules:
      - record: tenant:segue_monthly_budget_used:ratio
        # Every Gateway reports the tenant's whole spend. A budget of zero is a closed account, not a spent one.
        expr: >-
          max by (tenant) (segue_tenant_monthly_spend_dollars)
          / (min by (tenant) (segue_tenant_monthly_budget_dollars) > 0)
      - alert: SegueBudgetAt80Percent
        expr: tenant:segue_monthly_budget_used:ratio >= 0.8
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} has used {{ $value | humanizePercentage }} of its monthly budget."
      - alert: SegueBudgetSpent
        # A call that would not fit is refused, so the spend stops a little short of the budget.
        expr: tenant:segue_monthly_budget_used:ratio >= 0.99
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.tenant }} has spent its monthly budget. Raise its monthly_dollars."
      - alert: SegueUnpricedModel
        expr: sum by (provider, model) (rate(segue_unpriced_calls_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.provider }}/{{ $labels.model }} has no price, so no dollar budget holds it. Set one."

  - name: segue-providers
    rules:
      - alert: SegueProviderDown
        # A breaker lets a call through every 30 s, so it is open most of the time rather than all of it.
        expr: max by (provider) (avg_over_time(segue_provider_breaker_open[5m])) > 0.5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Calls are kept away from {{ $labels.provider }}. `segue providers` shows why."
      - alert: SegueProviderFailing
        expr: >-
          sum by (provider) (rate(segue_model_call_duration_seconds_count{outcome!~"ok|cancelled|invalid_request"}[10m]))
          / sum by (provider) (rate(segue_model_call_duration_seconds_count[10m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.provider }} fail."

  - name: segue-services
    rules:
      - alert: SegueDown
        # A service whose pods are all gone has no `up` of 0, only one in the past.
        expr: >-
          (group by (component) (last_over_time(up{job="segue"}[1h])) unless on (component) up{job="segue"} == 1)
          or absent_over_time(up{job="segue"}[1h])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'No {{ or $labels.component "segue" }} process answers Prometheus.'
      - alert: SegueStoreDown
        # Without Redis the pods stay ready, so nothing else shows that outage.
        expr: count by (store) (segue_store_up == 0)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} of segue's processes cannot use {{ $labels.store }}."
      - alert: SegueCallsFailing
        expr: >-
          sum by (service) (rate(segue_rpcs_total{code=~"INTERNAL|UNAVAILABLE"}[5m]))
          / sum by (service) (rate(segue_rpcs_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to the {{ $labels.service }} service fail."
      - alert: SegueRunsFailing
        expr: >-
          sum(rate(segue_run_duration_seconds_count{status="failed"}[15m]))
          / sum(rate(segue_run_duration_seconds_count[15m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of runs fail."
      - alert: SegueWorkersGone
        expr: >-
          max_over_time(sum by (tenant) (segue_tool_workers)[1h:1m]) > 0
          unless sum by (tenant) (segue_tool_workers) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} had tool workers in the last hour, and now has none."
