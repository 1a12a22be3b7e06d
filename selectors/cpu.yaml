description: the embedded device, which is the host's processor with memory of its own
kind: [nohost, cpu]
host_processor: true
