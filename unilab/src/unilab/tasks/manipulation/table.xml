<mujoco>
  <worldbody>
    <body name="table">
      <geom name="top" type="box" size="0.4 0.35 0.2" pos="0.25 0 0.2" rgba="0.75 0.62 0.45 1"/>
    </body>
  </worldbody>
</mujoco>
