classes:
  - role.lb
  - site.zrh
  - env.prod
