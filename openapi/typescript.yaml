generatorName: typescript-fetch
additionalProperties:
  npmName: combandit-client
  npmVersion: 0.1.0
  supportsES6: true
  # Plain types under the API's own names. The converters would drop some of the nulls that have a meaning.
  withoutRuntimeChecks: true
  modelPropertyNaming: original
openapiNormalizer:
  REMOVE_ANYOF_ONEOF_AND_KEEP_PROPERTIES_ONLY: true
schemaMappings: {Value: any, FeatureValue: any, Node: any, Pin: any}
typeMappings:
  Value: (boolean | number | string)
  FeatureValue: (boolean | number | string)
  Node: (string | number)
  Pin: (string | SlotPin)
reservedWordsMappings: {default: default, short: short}
