"""Sphinx's settings. The build needs no network."""

import skcausalmiss

project = "skcausalmiss"
release = version = skcausalmiss.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["templates"]
exclude_patterns = ["templates"]
default_role = "py:obj"

autodoc_typehints = "none"
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "ignore_pattern": r"find_graph\.py",
    "within_subsection_order": "NumberOfCodeLinesSortKey",
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
}

html_theme = "pydata_sphinx_theme"
html_title = f"{project} {release}"
html_show_copyright = False
html_theme_options = {"navbar_align": "left"}
