<mujoco>
  <worldbody>
    <body name="cube" pos="0.32 0 0.42">
      <freejoint/>
      <geom name="cube" type="box" size="0.02 0.02 0.02" density="800" rgba="0.85 0.3 0.2 1"/>
    </body>
  </worldbody>
</mujoco>
