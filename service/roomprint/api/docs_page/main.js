// Swagger UI fills each optional input with an example, or else with a value that it makes up, such as
// the minimum. Sending those would change the result, so the page shows a copy of the schema without them.

const spec = await (await fetch("openapi.json")).json();

/** Moves the first example of an input from its `schema` to the description in `target`. */
function moveExampleToDescription(schema, target) {
  const [example] = schema.examples ?? [];
  if (example !== undefined) target.description = `${target.description ?? ""} Example: \`${example}\``;
  delete schema.examples;
}

function clearOptionalFormFields(content) {
  const name = content["multipart/form-data"]?.schema.$ref.split("/").pop();
  const { properties = {}, required = [] } = spec.components.schemas[name] ?? {};
  for (const [field, schema] of Object.entries(properties)) {
    if (required.includes(field) || (schema.default ?? null) !== null) continue;
    moveExampleToDescription(schema, schema);
    // Swagger UI draws a file picker or a drop-down list only for a type that is not a union with null.
    const types = schema.anyOf?.filter((option) => option.type !== "null") ?? [];
    if (types.length === 1) {
      delete schema.anyOf;
      Object.assign(schema, types[0]);
    }
    schema.examples = [""];
  }
}

for (const operation of Object.values(spec.paths).flatMap(Object.values)) {
  for (const parameter of operation.parameters ?? []) {
    if (!parameter.required) moveExampleToDescription(parameter.schema, parameter);
  }
  clearOptionalFormFields(operation.requestBody?.content ?? {});
  for (const [status, response] of Object.entries(operation.responses)) {
    if (status >= 400) delete response.content; // each would repeat the one example of `Problem`
  }
}

SwaggerUIBundle({
  spec: { ...spec, servers: [{ url: new URL(".", location.href).href.slice(0, -1) }] },
  dom_id: "#swagger-ui",
  deepLinking: true,
  syntaxHighlight: false, // it freezes the page on megabytes of base64 audio
  tryItOutEnabled: true,
  validatorUrl: null,
});
