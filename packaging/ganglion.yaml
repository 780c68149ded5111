# The settings of ganglion.service. Name an input, then: systemctl enable --now ganglion
# `ganglion run --print-config` prints every key, with its help and its default.

agent:
  # observe reports what it would do, approve waits for `ganglion rules approve`, enforce acts.
  mode: observe
  state: /var/lib/ganglion/agent
  # input: {interfaces: [eth0]}
  # protect: [192.0.2.0/24, "2001:db8::/48"]
  # allow: {from: [198.51.100.7]}
  # notes: @etc@/notes.txt

# The dashboard, the metrics and the models' API. Ollama has the same default port.
server:
  listen: 127.0.0.1:11434
