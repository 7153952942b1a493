"""The conformance kit of `unisim`.

Every pytest run loads `plugin` through this package, so it imports nothing itself. Start from
`runner.Conformance` to run clauses, or from `scenes.entity_scene` to build on the kit's scene.
"""

__version__ = "0.1.0+core"
