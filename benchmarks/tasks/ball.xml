<mujoco><worldbody><body name="ball"><geom size="0.05" rgba="0.9 0.3 0.1 1"/></body></worldbody></mujoco>
