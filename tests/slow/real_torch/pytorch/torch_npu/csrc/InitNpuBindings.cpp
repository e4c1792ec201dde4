#include <Python.h>

const char *build_stamp();

static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C", nullptr, -1};

PyMODINIT_FUNC PyInit__C()
{
    module.m_doc = build_stamp();
    return PyModule_Create(&module);
}
