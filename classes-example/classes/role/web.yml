classes:
  - base
  - service.nginx
  - app.shop

# What other nodes can ask for.
exports:
  role: web
  site: ${site:name}
  address: ${fqdn}:443
