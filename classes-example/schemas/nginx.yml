# A JSON Schema for the key `nginx`, on each node that has it.
type: object
properties:
  user: {type: string}
  server_name: {type: string}
  workers: {type: integer, minimum: 1}
  protocols:
    type: array
    items: {enum: [TLSv1.2, TLSv1.3]}
required: [server_name, workers]
additionalProperties: false
