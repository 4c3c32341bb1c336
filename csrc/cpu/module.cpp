// The CPU kernel's Python interface.
//
// Arguments are already checked. Tensors arrive as addresses, and all else in ctypes structures.
#include <Python.h>
#include <sys/mman.h>

#include "backward.h"
#include "forward.h"
#include "markov.h"
#include "quantify.h"

// Calls use(data, count) on a ctypes structure, or an array of them. It returns 0 after an error.
template <class Structure, class Use>
static int with_structures(PyObject* object, Use use) {
  Py_buffer view;
  if (PyObject_GetBuffer(object, &view, PyBUF_SIMPLE) != 0) {
    return 0;
  }
  const bool fits = view.itemsize == sizeof(Structure);
  if (fits) {
    use(static_cast<const Structure*>(view.buf), view.len / view.itemsize);
  } else {
    PyErr_SetString(PyExc_RuntimeError, "the CPU kernel is out of date. Reinstall fusiongaf.");
  }
  PyBuffer_Release(&view);
  return fits;
}

// Converters for the format "O&" of PyArg_ParseTuple.
template <class Structure>
static int parse_structure(PyObject* object, void* to) {
  return with_structures<Structure>(
      object, [&](const Structure* data, Index) { *static_cast<Structure*>(to) = *data; });
}

static int parse_configs(PyObject* object, void* to) {
  return with_structures<KernelConfig>(object, [&](const KernelConfig* data, Index count) {
    static_cast<std::vector<KernelConfig>*>(to)->assign(data, data + count);
  });
}

static int parse_address(PyObject* object, void* to) {
  store_as(to, PyLong_AsVoidPtr(object));
  return !PyErr_Occurred();
}

template <class Work>
static PyObject* run_without_gil(Work work) {
  bool out_of_memory = false;
  PyThreadState* state = PyEval_SaveThread();
  InterruptWatcher watcher([&] {
    PyEval_RestoreThread(state);
    const bool handler_raised = PyErr_CheckSignals() != 0;
    state = PyEval_SaveThread();
    return handler_raised;
  });
  // A signal's handler may itself call the kernel.
  InterruptWatcher* const outer_watcher = std::exchange(InterruptWatcher::current, &watcher);
  try {
    work();
  } catch (const std::bad_alloc&) {
    out_of_memory = true;
  } catch (const Interrupted&) {
    // The handler's exception is already set.
  }
  InterruptWatcher::current = outer_watcher;
  PyEval_RestoreThread(state);
  if (PyErr_Occurred()) {
    return nullptr;
  }
  return out_of_memory ? PyErr_NoMemory() : Py_NewRef(Py_None);
}

// Faulting in a fresh output 4 KB at a time takes several times as long as computing it.
static void prefer_huge_pages([[maybe_unused]] char* start, [[maybe_unused]] Index bytes) {
#ifdef MADV_HUGEPAGE
  constexpr Index HUGE_PAGE = 2 << 20;
  if (bytes >= 2 * HUGE_PAGE) {
    const Index address = reinterpret_cast<Index>(start);
    const Index begin = round_up(address, HUGE_PAGE);
    const Index end = (address + bytes) / HUGE_PAGE * HUGE_PAGE;
    madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
  }
#endif
}

static PyObject* py_forward(PyObject*, PyObject* arguments) {
  Batch for_angles;
  Batch for_states;
  std::vector<KernelConfig> configs;
  char* out;
  long long out_bytes;
  int threads;
  if (!PyArg_ParseTuple(arguments, "O&O&O&O&Li", parse_structure<Batch>, &for_angles,
                        parse_structure<Batch>, &for_states, parse_configs, &configs, parse_address,
                        &out, &out_bytes, &threads)) {
    return nullptr;
  }
  return run_without_gil([&] {
    prefer_huge_pages(out, out_bytes);
    dispatch_real(configs[0], [&](auto real) {
      forward<decltype(real)>(for_angles, for_states, configs, out, threads);
    });
  });
}

static PyObject* py_backward(PyObject*, PyObject* arguments) {
  Batch batch;
  KernelConfig config;
  ImageGradient image_grad;
  char* out;
  int threads;
  if (!PyArg_ParseTuple(arguments, "O&O&O&O&i", parse_structure<Batch>, &batch,
                        parse_structure<KernelConfig>, &config, parse_structure<ImageGradient>,
                        &image_grad, parse_address, &out, &threads)) {
    return nullptr;
  }
  return run_without_gil([&] {
    dispatch_real(config, [&](auto real) {
      backward<decltype(real)>(batch, config, image_grad, out, threads);
    });
  });
}

static PyObject* py_markov(PyObject*, PyObject* arguments) {
  Batch batch;
  KernelConfig config;
  Binning binning;
  char* out;
  long long out_bytes;
  int threads;
  if (!PyArg_ParseTuple(arguments, "O&O&O&O&Li", parse_structure<Batch>, &batch,
                        parse_structure<KernelConfig>, &config, parse_structure<Binning>, &binning,
                        parse_address, &out, &out_bytes, &threads)) {
    return nullptr;
  }
  return run_without_gil([&] {
    prefer_huge_pages(out, out_bytes);
    dispatch_real(config,
                  [&](auto real) { markov<decltype(real)>(batch, config, binning, out, threads); });
  });
}

static PyObject* py_paa(PyObject*, PyObject* arguments) {
  Batch batch;
  const double* origins;
  long long count;
  int overlapping;
  double* means;
  int threads;
  if (!PyArg_ParseTuple(arguments, "O&O&LpO&i", parse_structure<Batch>, &batch, parse_address,
                        &origins, &count, &overlapping, parse_address, &means, &threads)) {
    return nullptr;
  }
  return run_without_gil([&] { paa(batch, origins, count, overlapping, means, threads); });
}

static PyObject* py_quantify(PyObject*, PyObject* arguments) {
  Batch batch;
  KernelConfig config;
  LineConfig line_config;
  LineStatistics* out;
  int threads;
  if (!PyArg_ParseTuple(arguments, "O&O&O&O&i", parse_structure<Batch>, &batch,
                        parse_structure<KernelConfig>, &config, parse_structure<LineConfig>,
                        &line_config, parse_address, &out, &threads)) {
    return nullptr;
  }
  return run_without_gil([&] { quantify(batch, config, line_config, out, threads); });
}

static PyMethodDef methods[] = {
    {"forward", py_forward, METH_VARARGS,
     "forward(for_angles, for_states, configs, out, out_bytes, threads)"},
    {"backward", py_backward, METH_VARARGS, "backward(batch, config, image_grad, out, threads)"},
    {"markov", py_markov, METH_VARARGS, "markov(batch, config, binning, out, out_bytes, threads)"},
    {"paa", py_paa, METH_VARARGS, "paa(batch, origins, count, overlapping, means, threads)"},
    {"quantify", py_quantify, METH_VARARGS, "quantify(batch, config, line_config, out, threads)"},
    {},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", "The CPU kernel.", 0, methods};

// setup.py names this function after the module that it is building.
PyMODINIT_FUNC MODULE_INIT() { return PyModuleDef_Init(&definition); }
