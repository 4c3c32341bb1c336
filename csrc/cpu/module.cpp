// The CPU kernel's Python face. Tensors arrive as addresses and strides, already checked.
#include <Python.h>
#include <sys/mman.h>

#include "paint.h"

static int parse_batch(PyObject* tuple, void* to) {
  Batch& b = *static_cast<Batch*>(to);
  return PyArg_ParseTuple(tuple, "LLLLLLLLLLLL", &b.data, &b.wide, &b.samples, &b.channels, &b.length, &b.sample_stride,
                          &b.channel_stride, &b.time_stride, &b.lengths, &b.shortest, &b.bounds, &b.bound_count);
}

static int parse_request(PyObject* tuple, void* to) {
  Request& r = *static_cast<Request*>(to);
  return PyArg_ParseTuple(tuple, "LLLLLLLLLiidddipp", &r.size, &r.width, &r.fields, &r.gasf, &r.gadf, &r.rp,
                          &r.dimension, &r.delay, &r.split, &r.norm, &r.rule, &r.level, &r.floor, &r.ceiling, &r.pixel,
                          &r.channels_last, &r.corners);
}

template <class Work>
static PyObject* without_the_gil(Work work) {
  bool out_of_memory = false;
  Py_BEGIN_ALLOW_THREADS try { work(); } catch (const std::bad_alloc&) {
    out_of_memory = true;
  }
  Py_END_ALLOW_THREADS return out_of_memory ? PyErr_NoMemory() : Py_NewRef(Py_None);
}

// Faulting in a fresh output 4 KB at a time takes several times longer than painting it.
static void prefer_huge_pages([[maybe_unused]] Index start, [[maybe_unused]] Index bytes) {
#ifdef MADV_HUGEPAGE
  constexpr Index HUGE_PAGE = 2 << 20;
  const Index first = ceil_div(start, HUGE_PAGE) * HUGE_PAGE, last = (start + bytes) / HUGE_PAGE * HUGE_PAGE;
  if (bytes >= 2 * HUGE_PAGE) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
}

static PyObject* py_paint(PyObject*, PyObject* arguments) {
  Batch angular, embedded;
  Request request;
  Index out, bytes;
  int threads;
  if (!PyArg_ParseTuple(arguments, "O&O&O&LLi", parse_batch, &angular, parse_batch, &embedded, parse_request, &request,
                        &out, &bytes, &threads))
    return nullptr;
  return without_the_gil([&] {
    prefer_huge_pages(out, bytes);
    paint(angular, embedded, request, reinterpret_cast<char*>(out), threads);
  });
}

static PyObject* py_shorten(PyObject*, PyObject* arguments) {
  Batch batch;
  Index origins, count, means;
  int threads;
  if (!PyArg_ParseTuple(arguments, "O&LLLi", parse_batch, &batch, &origins, &count, &means, &threads)) return nullptr;
  return without_the_gil([&] {
    const double work = batch.length / 2.0 + 4.0 * count;
    across_or_within(batch.samples * batch.channels, work, threads, [&](Index first, Index last, int threads) {
      for (Index index = first; index < last; ++index)
        in_parts(count, threads_for(work, threads), [&](int, Index first_window, Index last_window) {
          window_means(batch[index], reinterpret_cast<const double*>(origins)[index], count, first_window, last_window,
                       reinterpret_cast<double*>(means) + index * count);
        });
    });
  });
}

static PyMethodDef methods[] = {
    {"paint", py_paint, METH_VARARGS, "paint(angular, embedded, request, out, bytes, threads)"},
    {"shorten", py_shorten, METH_VARARGS, "shorten(batch, origins, count, means, threads)"},
    {},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", "The CPU kernel.", 0, methods};

PyMODINIT_FUNC PyInit__native() { return PyModuleDef_Init(&definition); }
