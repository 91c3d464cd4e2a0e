# As alerts_test.yml, for the alerts that take a day, and so at a slower pace.
rule_files: [alerts.yml]
evaluation_interval: 15m

tests:
  - name: a freeze is forgotten
    interval: 5m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x300
      - series: streamclust_frozen{job="streamclust-worker",stream="s",instance="a"}
        values: 1x300
    promql_expr_test:
      - expr: &firing count by (alertname, stream) (ALERTS{alertstate="firing"})
        eval_time: 23h
        exp_samples: []
      - expr: *firing
        eval_time: 24h30m
        exp_samples: [{ labels: '{alertname="StreamclustLearningFrozen", stream="s"}', value: 1 }]

  - name: an old model is quiet while rounds keep it, and stale a day after the last
    interval: 5m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x340
      - series: streamclust_model_age_seconds{job="streamclust-worker",stream="s",instance="a"}
        values: 900000+300x340
      - series: streamclust_windows_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+100x340
      - series: streamclust_retrain_rounds_total{job="streamclust-trainer",stream="s",instance="t",outcome="kept"}
        values: 0+1x24 24x316
    promql_expr_test:
      - expr: *firing
        eval_time: 25h
        exp_samples: []
      - expr: *firing
        eval_time: 27h
        exp_samples: [{ labels: '{alertname="StreamclustStaleModel", stream="s"}', value: 1 }]
