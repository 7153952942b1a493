<mujoco model="cartpole">
  <default>
    <geom contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="rail" pos="0 0 1">
      <light pos="0 -2 2" dir="0 1 -1"/>
      <geom name="rail" type="capsule" fromto="-2.2 0 0 2.2 0 0" size="0.02" rgba="0.4 0.4 0.45 1"/>
      <body name="cart">
        <joint name="slider" type="slide" axis="1 0 0" damping="0.05"/>
        <geom name="cart" type="box" size="0.18 0.1 0.06" mass="1" rgba="0.15 0.4 0.7 1"/>
        <body name="pole">
          <joint name="hinge" axis="0 1 0" damping="0.002"/>
          <geom name="pole" type="capsule" fromto="0 0 0 0 0 1" size="0.03" mass="0.1" rgba="0.9 0.55 0.15 1"/>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
