"""Static checks of the Jinja templates, which cover the branches that no rendered page reaches."""

import pytest
from jinja2 import UndefinedError, nodes

from mixcount.report.page import get_template_environment

ENVIRONMENT = get_template_environment()
each_template = pytest.mark.parametrize("name", ENVIRONMENT.list_templates(extensions=["html"]))


def parse_template(name):
    source, _, _ = ENVIRONMENT.loader.get_source(ENVIRONMENT, name)
    return ENVIRONMENT.parse(source)


@pytest.mark.parametrize("source", ["{{ missing }}", "{% if text.missing %}{% endif %}"])
def test_undefined_name_raises(source):
    with pytest.raises(UndefinedError):
        ENVIRONMENT.from_string(source).render()


@each_template
def test_filters_are_defined(name):
    assert {node.name for node in parse_template(name).find_all(nodes.Filter)} <= ENVIRONMENT.filters.keys()


@each_template
def test_imported_macros_and_module_functions_are_defined(name):
    template = parse_template(name)
    namespaces = ENVIRONMENT.globals | {
        node.target: ENVIRONMENT.get_template(node.template.value).module
        for node in template.find_all(nodes.Import)
    }
    undefined = [
        f"{node.node.name}.{node.attr}"
        for node in template.find_all(nodes.Getattr)
        if isinstance(node.node, nodes.Name)
        and node.node.name in namespaces
        and not hasattr(namespaces[node.node.name], node.attr)
    ]
    assert undefined == []
