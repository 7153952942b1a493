# Settings that suit an algorithm and a device, whatever the task. A task's own keys win.
overlays:
  algo=flashsac:
    algo: {_target_: FlashSacCfg}
  algo=flashsac,device=cpu:
    algo:
      batch_size: 256
      replay_capacity: 200000
      warmup_transitions: 4000
      actor_width: 64
      critic_width: 64
      num_blocks: 1
      expansion: 2
      learning_rate: 0.001
