title: Wiki
public: false
language: en
settings: ""
storage: 10Gi
memory: 768Mi
