load_from:
  - python_module:
      module_name: curriculum_pipeline.defs.definitions
      location_name: curriculum
