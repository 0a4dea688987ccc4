# PAPI does not start without a file of metrics, which it names in ROCP_METRICS. The common counters
# are built into wavetap, so this has only an example. A copy of it can add your own.

<global>
  <metric name="WavesPerCU" expr="SQ_WAVES/CU_NUM" descr="Waves that each compute unit ran, on average."></metric>
</global>
