# One process for each GPU of this node. data.batch_size stays the total over all of them.
trainer:
  strategy: ddp
  devices: auto
