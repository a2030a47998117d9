def test_every_example_works(api):
    schema, job = api.get("/openapi.json"), api.call("POST", "/v1/admin/retrain")

    def body(operation):
        if "requestBody" not in operation:
            return None
        shape = operation["requestBody"]["content"]["application/json"]["schema"]
        name = shape.get("anyOf", [shape])[0]["$ref"].split("/")[-1]
        return schema["components"]["schemas"][name]["examples"][0]

    def value(path, parameter):
        if "/jobs/" in path:
            return job["id"]
        if parameter["in"] == "path":
            return next(iter(parameter["examples"].values()))["value"]
        return parameter["schema"]["examples"][0]

    def turn(call):
        method, _, operation = call
        return method == "delete", "Data" not in operation["tags"], method not in ("post", "put")

    calls = [(method, path, o) for path, methods in schema["paths"].items() for method, o in methods.items()]
    calls = [call for call in calls if "{version}" not in call[1] and call[1] != "/metrics"]
    assert len(calls) > 20
    for method, path, operation in sorted(calls, key=turn):
        given = {p["name"]: value(path, p) for p in operation.get("parameters", ()) if p["required"]}
        api.call(
            method,
            path.format(id=given.pop("id", None), name=given.pop("name", None)),
            body(operation),
            **given,
        )
