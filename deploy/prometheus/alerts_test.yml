# promtool test rules alerts_test.yml
# Each check lists every alert that is firing, so it also shows that all the others are quiet.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy service is quiet
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_partitions{job="streamclust-worker",stream="s",instance="a"}
        values: 2x60
      - series: streamclust_lag_messages{job="streamclust-worker",stream="s",instance="a",partition="0"}
        values: 400x60
      - series: streamclust_messages_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+6000x60
      - series: streamclust_records_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+6000x60
      - series: streamclust_novel_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+6x60
      - series: streamclust_rejected_total{job="streamclust-worker",stream="s",instance="a",reason="not_json"}
        values: 0+6x60
      - series: streamclust_last_commit_age_seconds{job="streamclust-worker",stream="s",instance="a"}
        values: 0.2x60
      - series: streamclust_recoveries_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0x20 1x39
      - series: streamclust_skipped_offsets_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0x60
      - series: streamclust_frozen{job="streamclust-worker",stream="s",instance="a"}
        values: 0x60
      - series: streamclust_model_version{job="streamclust-worker",stream="s",instance="a"}
        values: 3x60
      - series: streamclust_model_age_seconds{job="streamclust-worker",stream="s",instance="a"}
        values: 600+60x60
      - series: streamclust_windows_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+300x60
      - series: up{job="streamclust-trainer",stream="s",instance="t"}
        values: 1x60
      - series: streamclust_published_version{job="streamclust-trainer",stream="s",instance="t"}
        values: 3x60
      - series: streamclust_retrain_rounds_total{job="streamclust-trainer",stream="s",instance="t",outcome="failed"}
        values: 0x60
      - series: streamclust_retrain_rounds_total{job="streamclust-trainer",stream="s",instance="t",outcome="kept"}
        values: 0x9 1x50
    promql_expr_test:
      - expr: &firing count by (alertname, stream) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []
      - expr: *firing
        eval_time: 60m
        exp_samples: []

  - name: a restart is quiet, but not a worker that stays down
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: up{job="streamclust-worker",stream="s",instance="b"}
        values: 1 1 0 0 1 1 1 0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples: []
      - expr: *firing
        eval_time: 13m
        exp_samples: [{ labels: '{alertname="StreamclustWorkerDown", stream="s"}', value: 1 }]

  - name: the last pod of one stream goes, while another stream's runs
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: up{job="streamclust-worker",stream="other",instance="b"}
        values: 1x5 stale
    promql_expr_test:
      - expr: *firing
        eval_time: 7m
        exp_samples: []
      - expr: *firing
        eval_time: 9m
        exp_samples: [{ labels: '{alertname="StreamclustNoWorker", stream="other"}', value: 1 }]

  - name: no worker has ever been scraped
    interval: 1m
    input_series:
      - series: up{job="streamclust-trainer",stream="s",instance="t"}
        values: 1x10
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: [{ labels: '{alertname="StreamclustNoWorker"}', value: 1 }]

  - name: a spare worker is quiet, but not a group with no partition
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_partitions{job="streamclust-worker",stream="s",instance="a"}
        values: 2x9 0x10
      - series: streamclust_partitions{job="streamclust-worker",stream="s",instance="b"}
        values: 0x20
      - series: streamclust_ready{job="streamclust-worker",stream="s",instance="a"}
        values: 1x9 0x10
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 18m
        exp_samples: [{ labels: '{alertname="StreamclustNoPartitions", stream="s"}', value: 1 }]

  - name: commits stall only if input is waiting
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_last_commit_age_seconds{job="streamclust-worker",stream="s",instance="a"}
        values: 0+60x20
      - series: streamclust_lag_messages{job="streamclust-worker",stream="s",instance="a",partition="0"}
        values: 0x9 5x10
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 13m
        exp_samples: [{ labels: '{alertname="StreamclustStalledCommits", stream="s"}', value: 1 }]

  - name: one bad spell is quiet, but not endless recoveries
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_recoveries_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0 0 20x18 20+2x30
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []
      - expr: *firing
        eval_time: 40m
        exp_samples: [{ labels: '{alertname="StreamclustRecovering", stream="s"}', value: 1 }]

  - name: lag is judged by the time that it takes to clear
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_messages_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+600000x40
      - series: streamclust_lag_messages{job="streamclust-worker",stream="s",instance="a",partition="0"}
        values: 50000x19 900000x20
    promql_expr_test:
      - expr: *firing
        eval_time: 19m
        exp_samples: []
      - expr: *firing
        eval_time: 31m
        exp_samples: [{ labels: '{alertname="StreamclustLag", stream="s"}', value: 1 }]
    alert_rule_test:
      - alertname: StreamclustLag
        eval_time: 31m
        exp_alerts:
          - exp_labels: { severity: warning, stream: s, instance: a }
            exp_annotations:
              summary: a has 1m 30s of work waiting.
              action: >-
                If the lag is falling, wait. If not, use the librdkafka client, add workers up to
                the number of partitions, or send many records in a message. See docs/scale.md.

  - name: a few messages behind on a slow topic is no lag
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_messages_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+1x30
      - series: streamclust_lag_messages{job="streamclust-worker",stream="s",instance="a",partition="0"}
        values: 3x30
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples: []

  - name: a worker that has stalled is neither lagging nor short of input
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_messages_total{job="streamclust-worker",stream="s",instance="a"}
        values: 50x30
      - series: streamclust_lag_messages{job="streamclust-worker",stream="s",instance="a",partition="0"}
        values: 5000x30
      - series: streamclust_last_commit_age_seconds{job="streamclust-worker",stream="s",instance="a"}
        values: 0+60x30
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples: [{ labels: '{alertname="StreamclustStalledCommits", stream="s"}', value: 1 }]

  - name: input that is lost while a worker runs is told for an hour
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x90
      - series: streamclust_skipped_offsets_total{job="streamclust-worker",stream="s",instance="a"}
        values: 7x9 50x80
      - series: process_start_time_seconds{job="streamclust-worker",stream="s",instance="a"}
        values: -86400x90
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 11m
        exp_samples: [{ labels: '{alertname="StreamclustInputLost", stream="s"}', value: 1 }]
      - expr: *firing
        eval_time: 75m
        exp_samples: []

  - name: so is input that is lost before its first scrape
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x90
      - series: streamclust_skipped_offsets_total{job="streamclust-worker",stream="s",instance="a"}
        values: 50x90
      - series: process_start_time_seconds{job="streamclust-worker",stream="s",instance="a"}
        values: 0x90
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: [{ labels: '{alertname="StreamclustInputLost", stream="s"}', value: 1 }]
      - expr: *firing
        eval_time: 65m
        exp_samples: []

  - name: the input falls silent
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_messages_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+100x10 1000x30
      - series: streamclust_lag_messages{job="streamclust-worker",stream="s",instance="a",partition="0"}
        values: 0x40
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: []
      - expr: *firing
        eval_time: 26m
        exp_samples: [{ labels: '{alertname="StreamclustSilentInput", stream="s"}', value: 1 }]

  - name: one burst of rejects is quiet, but not a broken producer
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_records_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+1000x20 20000x30
      - series: streamclust_rejected_total{job="streamclust-worker",stream="s",instance="a",reason="not_json"}
        values: 0 0 500x18 500+1000x30
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: []
      - expr: *firing
        eval_time: 19m
        exp_samples: []
      - expr: *firing
        eval_time: 35m
        exp_samples: [{ labels: '{alertname="StreamclustRejects", stream="s"}', value: 1 }]

  - name: novelty surges, and is learnt
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_records_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+1000x60
      - series: streamclust_novel_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+1x30 530+500x4 2531+1x25
    promql_expr_test:
      - expr: *firing
        eval_time: 29m
        exp_samples: []
      - expr: *firing
        eval_time: 34m
        exp_samples: [{ labels: '{alertname="StreamclustNoveltySurge", stream="s"}', value: 1 }]
      - expr: *firing
        eval_time: 45m
        exp_samples: []

  - name: novelty surges on a stream that never had any
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_records_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+1000x60
      - series: streamclust_novel_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0x30 500+500x10
    promql_expr_test:
      - expr: *firing
        eval_time: 34m
        exp_samples: [{ labels: '{alertname="StreamclustNoveltySurge", stream="s"}', value: 1 }]

  - name: a stream that always has much that is new is quiet
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_records_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+1000x60
      - series: streamclust_novel_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+200x60
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: []

  - name: a few novel records on a slow stream are quiet
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_records_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+4x60
      - series: streamclust_novel_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0x30 1+1x10
    promql_expr_test:
      - expr: *firing
        eval_time: 38m
        exp_samples: []

  - name: the trainer's pod goes
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: up{job="streamclust-trainer",stream="s",instance="t"}
        values: 1x5 stale
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 17m
        exp_samples: [{ labels: '{alertname="StreamclustTrainerDown", stream="s"}', value: 1 }]

  - name: retraining fails, and then succeeds
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_retrain_rounds_total{job="streamclust-trainer",stream="s",instance="t",outcome="failed"}
        values: 0x9 1x50
      - series: streamclust_retrain_rounds_total{job="streamclust-trainer",stream="s",instance="t",outcome="promoted"}
        values: 0x29 1x30
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples: [{ labels: '{alertname="StreamclustRetrainingFailed", stream="s"}', value: 1 }]
      - expr: *firing
        eval_time: 31m
        exp_samples: []

  - name: the first round fails before the first scrape
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_retrain_rounds_total{job="streamclust-trainer",stream="s",instance="t",outcome="failed"}
        values: 1x60
      - series: process_start_time_seconds{job="streamclust-trainer",stream="s",instance="t"}
        values: 0x60
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: [{ labels: '{alertname="StreamclustRetrainingFailed", stream="s"}', value: 1 }]

  - name: no model is not a stale one, nor is one of an idle stream
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_model_age_seconds{job="streamclust-worker",stream="s",instance="a"}
        values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN
      - series: streamclust_windows_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+100x30
      - series: streamclust_model_age_seconds{job="streamclust-worker",stream="idle",instance="b"}
        values: 900000x30
      - series: streamclust_windows_total{job="streamclust-worker",stream="idle",instance="b"}
        values: 9x30
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples: []

  - name: a worker may be slow to load a model, but not refuse it
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x60
      - series: streamclust_model_version{job="streamclust-worker",stream="s",instance="a"}
        values: 1x4 2x35
      - series: streamclust_published_version{job="streamclust-trainer",stream="s",instance="t"}
        values: 1 1 2x17 3x20
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 31m
        exp_samples: [{ labels: '{alertname="StreamclustModelNotServed", stream="s"}', value: 1 }]

  - name: a brief incident is quiet, and one that lasts fires
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x30
      - series: streamclust_open_incidents{job="streamclust-worker",stream="s",instance="a"}
        values: 1x3 0x5 1x20
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples: [{ labels: '{alertname="StreamclustIncident", stream="s"}', value: 1 }]

  - name: a worker hangs with its partitions
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x30
      - series: streamclust_partitions{job="streamclust-worker",stream="s",instance="a"}
        values: 2x30
      - series: streamclust_ready{job="streamclust-worker",stream="s",instance="a"}
        values: 0 0 1x7 0x20
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: []
      - expr: *firing
        eval_time: 17m
        exp_samples: [{ labels: '{alertname="StreamclustNotReady", stream="s"}', value: 1 }]

  - name: one device of a thousand loses a sensor, beside an optional, a patchy and a new field
    interval: 1m
    input_series:
      - series: up{job="streamclust-worker",stream="s",instance="a"}
        values: 1x150
      - series: streamclust_records_total{job="streamclust-worker",stream="s",instance="a"}
        values: 0+1000x150
      - series: streamclust_missing_readings_total{job="streamclust-worker",stream="s",instance="a",field="bar"}
        values: 0x90 1+1x59
      - series: streamclust_missing_readings_total{job="streamclust-worker",stream="s",instance="a",field="optional"}
        values: 0+400x150
      - series: streamclust_missing_readings_total{job="streamclust-worker",stream="s",instance="a",field="patchy"}
        values: 0x60 50x29 100x59
      - series: streamclust_missing_readings_total{job="streamclust-worker",stream="s",instance="a",field="new"}
        values: _x59 900+900x90
    promql_expr_test:
      - expr: *firing
        eval_time: 80m
        exp_samples: []
      - expr: *firing
        eval_time: 105m
        exp_samples: []
      - expr: count by (alertname, field) (ALERTS{alertstate="firing"})
        eval_time: 140m
        exp_samples: [{ labels: '{alertname="StreamclustMissingReadings", field="bar"}', value: 1 }]
