<mujoco>
  <worldbody>
    <body name="cube" pos="0.32 0 0.424">
      <freejoint/>
      <geom name="cube" type="box" size="0.024 0.024 0.024" density="800" rgba="0.85 0.3 0.2 1"/>
    </body>
  </worldbody>
</mujoco>
