"""What Levada gives Python on standard input. It loads the worker's modules, whose text comes with the request."""

import sys

if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if entry]  # The current folder must not stand in for any library.
    del __file__  # It names no file, and multiprocessing would look for one.

    import json
    import linecache
    import types

    with open(5, "rb", closefd=False) as mail:
        request = json.load(mail)
    package = "_levada_worker"
    sys.modules[package] = types.ModuleType(package)
    sys.modules[package].__path__ = []
    for name, source in request.pop("modules"):  # Each imports only those before it.
        module = sys.modules[f"{package}.{name}"] = types.ModuleType(f"{package}.{name}")
        module.__package__ = package
        path = f"levada/{name}.py"
        linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
        exec(compile(source, path, "exec"), vars(module))
        if name == "keeper":
            module.import_libraries()
    module.main(request)
