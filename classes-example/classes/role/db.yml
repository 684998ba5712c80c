classes:
  - base
  - service.postgres
