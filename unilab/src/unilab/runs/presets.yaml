# Settings that suit an algorithm and the engine's device, whatever the task. A task's own keys win.
overlays:
  algo=distill:
    algo: {_target_: DistillCfg}
  algo=flashsac:
    algo: {_target_: FlashSacCfg}
  algo=flashsac,device=cpu:
    algo:
      batch_size: 256
      replay_capacity: 200000
      warmup_transitions: 4000
      actor_width: 96
      critic_width: 128
      num_blocks: 1
      expansion: 2
      learning_rate: 0.001
      tau: 0.03
      # An actor with little entropy runs to its bounds, after a small critic's errors.
      target_entropy_std: 0.62
      final_entropy_std: 0.35
