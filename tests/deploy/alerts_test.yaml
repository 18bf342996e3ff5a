rule_files: [../../k8s/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a budget warns once at 80%, however many Gateways report it, and clears with the month
    interval: 1m
    input_series:
      - {series: 'segue_tenant_monthly_budget_dollars{tenant="shop", instance="a"}', values: 200+0x3}
      - {series: 'segue_tenant_monthly_budget_dollars{tenant="shop", instance="b"}', values: 200+0x3}
      - {series: 'segue_tenant_monthly_spend_dollars{tenant="shop", instance="a"}', values: 159 160 199 0}
      - {series: 'segue_tenant_monthly_spend_dollars{tenant="shop", instance="b"}', values: 159 159 199 0}
      - {series: 'segue_tenant_monthly_budget_dollars{tenant="closed", instance="a"}', values: 0+0x3}
      - {series: 'segue_tenant_monthly_spend_dollars{tenant="closed", instance="a"}', values: 5+0x3}
    alert_rule_test:
      - {eval_time: 0m, alertname: SegueBudgetAt80Percent}
      - eval_time: 1m
        alertname: SegueBudgetAt80Percent
        exp_alerts:
          - exp_labels: {tenant: shop, severity: warning}
            exp_annotations: {summary: shop has used 80% of its monthly budget.}
      - {eval_time: 1m, alertname: SegueBudgetSpent}
      - eval_time: 2m
        alertname: SegueBudgetSpent
        exp_alerts:
          - exp_labels: {tenant: shop, severity: critical}
            exp_annotations: {summary: shop has spent its monthly budget. Raise its monthly_dollars.}
      - {eval_time: 3m, alertname: SegueBudgetAt80Percent}

  - name: only a model that is called without a price is named
    interval: 1m
    input_series:
      - {series: 'segue_unpriced_calls_total{provider="office", model="new"}', values: 0 1+0x90}
      - {series: 'segue_unpriced_calls_total{provider="office", model="priced"}', values: 0+0x90}
    alert_rule_test:
      - eval_time: 5m
        alertname: SegueUnpricedModel
        exp_alerts:
          - exp_labels: {provider: office, model: new, severity: warning}
            exp_annotations: {summary: "office/new has no price, so no dollar budget holds it. Set one."}
      - {eval_time: 90m, alertname: SegueUnpricedModel}

  - name: a breaker that lets a trial call through is still down, and a blip is not
    interval: 1m
    input_series:
      - {series: 'segue_provider_breaker_open{provider="down"}', values: 1 1 1 0 1 1 1 0 1 1}
      - {series: 'segue_provider_breaker_open{provider="blip"}', values: 0 0 0 0 0 0 1 0 0 0}
    alert_rule_test:
      - eval_time: 7m
        alertname: SegueProviderDown
        exp_alerts:
          - exp_labels: {provider: down, severity: warning}
            exp_annotations: {summary: Calls are kept away from down. `segue providers` shows why.}

  - name: a provider's faults count against it, and its callers' do not
    interval: 1m
    input_series:
      - {series: 'segue_model_call_duration_seconds_count{provider="a", outcome="ok"}', values: 0+3x20}
      - {series: 'segue_model_call_duration_seconds_count{provider="a", outcome="timeout"}', values: 0+1x20}
      - {series: 'segue_model_call_duration_seconds_count{provider="b", outcome="cancelled"}', values: 0+1x20}
      - {series: 'segue_model_call_duration_seconds_count{provider="b", outcome="invalid_request"}', values: 0+1x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: SegueProviderFailing}
      - eval_time: 15m
        alertname: SegueProviderFailing
        exp_alerts:
          - exp_labels: {provider: a, severity: warning}
            exp_annotations: {summary: 25% of the calls to a fail.}

  - name: a service is down when its last replica fails or is gone, and segue when there is no pod at all
    interval: 1m
    input_series:
      - {series: 'up{job="segue", component="gateway", instance="a"}', values: 0+0x5 stale}
      - {series: 'up{job="segue", component="gateway", instance="b"}', values: 1+0x5 stale}
      - {series: 'up{job="segue", component="memory", instance="c"}', values: 0+0x5 stale}
      - {series: 'up{job="segue", component="runner", instance="d"}', values: 1 stale}
    alert_rule_test:
      - eval_time: 4m
        alertname: SegueDown
        exp_alerts:
          - exp_labels: {component: memory, severity: critical}
            exp_annotations: {summary: No memory process answers Prometheus.}
          - exp_labels: {component: runner, severity: critical}
            exp_annotations: {summary: No runner process answers Prometheus.}
      - eval_time: 70m
        alertname: SegueDown
        exp_alerts:
          - exp_labels: {job: segue, severity: critical}
            exp_annotations: {summary: No segue process answers Prometheus.}

  - name: segue's faults raise an alert, and wrong keys do not
    interval: 1m
    input_series:
      - {series: 'segue_rpcs_total{service="memory", code="OK"}', values: 0+9x10}
      - {series: 'segue_rpcs_total{service="memory", code="INTERNAL"}', values: 0+1x10}
      - {series: 'segue_rpcs_total{service="runs", code="UNAUTHENTICATED"}', values: 0+9x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: SegueCallsFailing
        exp_alerts:
          - exp_labels: {service: memory, severity: critical}
            exp_annotations: {summary: 10% of the calls to the memory service fail.}

  - name: a store that stays away raises an alert, and a restart does not
    interval: 30s
    input_series:
      - {series: 'segue_store_up{store="redis", instance="a"}', values: 1 0+0x8}
      - {series: 'segue_store_up{store="redis", instance="b"}', values: 1 0+0x8}
      - {series: 'segue_store_up{store="postgres", instance="a"}', values: 1+0x5 0 1 1}
    alert_rule_test:
      - eval_time: 3m
        alertname: SegueStoreDown
        exp_alerts:
          - exp_labels: {store: redis, severity: critical}
            exp_annotations: {summary: 2 of segue's processes cannot use redis.}

  - name: runs that keep failing raise an alert
    interval: 1m
    input_series:
      - {series: 'segue_run_duration_seconds_count{status="done"}', values: 0+1x20}
      - {series: 'segue_run_duration_seconds_count{status="failed"}', values: 0+1x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: SegueRunsFailing}
      - eval_time: 20m
        alertname: SegueRunsFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 50% of runs fail.}

  - name: workers that left are missed, unless they moved to another ToolHost or never were
    interval: 1m
    input_series:
      - {series: 'segue_tool_workers{tenant="left", instance="a"}', values: 1 1 0+0x10}
      - {series: 'segue_tool_workers{tenant="moved", instance="a"}', values: 1 1 0+0x10}
      - {series: 'segue_tool_workers{tenant="moved", instance="b"}', values: 0 0 1+0x10}
      - {series: 'segue_tool_workers{tenant="never", instance="a"}', values: 0+0x12}
    alert_rule_test:
      - eval_time: 10m
        alertname: SegueWorkersGone
        exp_alerts:
          - exp_labels: {tenant: left, severity: warning}
            exp_annotations: {summary: "left had tool workers in the last hour, and now has none."}
