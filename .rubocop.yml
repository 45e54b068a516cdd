AllCops:
  TargetRubyVersion: 2.7
  NewCops: enable
  SuggestExtensions: false
  Include:
    - crates/ruby/lib/**/*.rb
    - examples/**/*.rb
  Exclude:
    - target/**/*

# The rest follows from Fluentd's API, which these files implement.
Style/GlobalVars:
  AllowedVariables: [$log]

Style/OptionalBooleanParameter:
  AllowedMethods: [initialize, respond_to_missing?]

Metrics/ParameterLists:
  CountKeywordArgs: false

Naming/MethodParameterName:
  AllowedNames: [es, id, io]
