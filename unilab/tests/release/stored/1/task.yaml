defaults: [cartpole]
env:
  episode_length_s: 0.2
  scene: {num_envs: 4}
  observations: {actor: {history_length: 2}}
  rewards:
    cart_position: null
    smooth: {func: action_rate_l2, weight: -0.01}
overlays:
  algo=ppo:
    algo: {gamma: 0.9, actor_hidden_dims: [4], critic_hidden_dims: [4]}
