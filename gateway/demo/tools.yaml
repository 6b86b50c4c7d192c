name: demo
tools:
  - name: demo_find_customer
    tier: read_only
    description: Look up a customer by id.
    input_schema: {type: object, required: [id], properties: {id: {type: integer}}}
    upstream: {method: GET, url: "${SHOP}/customers/{id}"}

  - name: demo_build_report
    tier: compute
    description: Start building a report, or see how far it is.
    input_schema: {type: object, required: [name], properties: {name: {type: string}}}
    upstream: {url: "${SHOP}/reports"}
    polling: true

  - name: demo_send_email
    tier: communication
    description: Send an email.
    input_schema:
      type: object
      required: [to, text]
      properties: {to: {type: string}, text: {type: string}}
    upstream: {url: "${SHOP}/emails"}
    rules:
      outside_mail:
        when: email_domains(args.to).exists(domain, domain != 'example.com')
        then: hold
        message: Mail that leaves the company needs a second look.

  - name: demo_update_ticket
    tier: mutation
    description: Set the state of a ticket.
    input_schema:
      type: object
      required: [id, state]
      properties: {id: {type: integer}, state: {enum: [open, closed]}}
    upstream: {method: PUT, url: "${SHOP}/tickets/{id}"}

  - name: demo_refund
    tier: financial
    description: Refund a charge. The bank never answers for a charge whose id ends in "slow".
    input_schema:
      type: object
      required: [charge, amount]
      properties: {charge: {type: string}, amount: {type: number}, reason: {type: string}}
    upstream: {url: "${SHOP}/refunds"}
    spend: {amount: /amount, approve_above: 100, max_per_call: 1000}
    policy: {timeout_seconds: 1}

  - name: demo_restart_service
    tier: admin
    description: Restart a service.
    input_schema: {type: object, required: [service], properties: {service: {type: string}}}
    upstream: {url: "${SHOP}/restarts"}
