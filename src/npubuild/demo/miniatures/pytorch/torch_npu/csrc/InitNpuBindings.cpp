#include <Python.h>

#include "torch_npu/csrc/core/Limits.h"
#include "tensor.h"

at::Tensor dispatch(const char *name, const at::Tensor &left, const at::Tensor &right);

static at::Tensor from_list(PyObject *list)
{
    at::Tensor tensor{};
    for (; tensor.size < PyList_Size(list) && tensor.size < kLongestTensor; ++tensor.size)
        tensor.values[tensor.size] = PyFloat_AsDouble(PyList_GetItem(list, tensor.size));
    return tensor;
}

static PyObject *call(PyObject *, PyObject *arguments)
{
    const char *name;
    PyObject *left, *right;
    if (!PyArg_ParseTuple(arguments, "sO!O!", &name, &PyList_Type, &left, &PyList_Type, &right)) return nullptr;
    at::Tensor result = dispatch(name, from_list(left), from_list(right));
    PyObject *list = PyList_New(result.size);
    for (int i = 0; i < result.size; ++i) PyList_SetItem(list, i, PyFloat_FromDouble(result.values[i]));
    return list;
}

static PyMethodDef methods[] = {{"call", call, METH_VARARGS, nullptr}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C", nullptr, -1, methods};

PyMODINIT_FUNC PyInit__C() { return PyModule_Create(&module); }
