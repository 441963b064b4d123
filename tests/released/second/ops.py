from autotune import Op

def knobs(call, hw):
    return {"cores": [1, 2, 4]}

def patch(call, params):
    return {"cores": params["cores"]}

scale = Op(("scale",), knobs, patch, lambda call, inputs: inputs["x"] * call.keywords["factor"])
