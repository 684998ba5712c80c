classes:
  - base

states: [haproxy]

pillars:
  firewall:
    open: [443]
  haproxy:
    backends: $[ exports:address if exports:role == web and exports:site == self:site:name ]
