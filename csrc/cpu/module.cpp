// The CPU kernel's Python face. Tensors arrive as addresses and strides, already checked.
#include <Python.h>
#include <sys/mman.h>

#include "gradient.h"
#include "markov.h"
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

static int parse_requests(PyObject* tuple, void* to) {
  auto& requests = *static_cast<std::vector<Request>*>(to);
  for (Py_ssize_t index = 0; index < PyTuple_Size(tuple); ++index)
    if (!parse_request(PyTuple_GetItem(tuple, index), &requests.emplace_back())) return 0;
  return !PyErr_Occurred();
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
  std::vector<Request> factors;
  Index out, bytes;
  int threads;
  if (!PyArg_ParseTuple(arguments, "O&O&O&O&LLi", parse_batch, &angular, parse_batch, &embedded, parse_request,
                        &request, parse_requests, &factors, &out, &bytes, &threads))
    return nullptr;
  return without_the_gil([&] {
    prefer_huge_pages(out, bytes);
    with_real(request, [&](auto zero) {
      paint<decltype(zero)>(angular, embedded, request, factors, reinterpret_cast<char*>(out), threads);
    });
  });
}

static PyObject* py_pull_back(PyObject*, PyObject* arguments) {
  Batch batch;
  Request request;
  Upstream upstream;
  Index out;
  int threads;
  if (!PyArg_ParseTuple(arguments, "O&O&(LLLLL)Li", parse_batch, &batch, parse_request, &request, &upstream.data,
                        &upstream.sample_stride, &upstream.plane_stride, &upstream.row_stride, &upstream.column_stride,
                        &out, &threads))
    return nullptr;
  return without_the_gil([&] {
    with_real(request, [&](auto zero) {
      pull_back<decltype(zero)>(batch, request, upstream, reinterpret_cast<char*>(out), threads);
    });
  });
}

static PyObject* py_markov(PyObject*, PyObject* arguments) {
  Batch batch;
  Request request;
  Binning binning;
  Index out, bytes;
  int threads;
  if (!PyArg_ParseTuple(arguments, "O&O&(LiL)LLi", parse_batch, &batch, parse_request, &request, &binning.bins,
                        &binning.strategy, &binning.edges, &out, &bytes, &threads))
    return nullptr;
  return without_the_gil([&] {
    prefer_huge_pages(out, bytes);
    with_real(request, [&](auto zero) {
      paint_markov<decltype(zero)>(batch, request, binning, reinterpret_cast<char*>(out), threads);
    });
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
    {"paint", py_paint, METH_VARARGS, "paint(angular, embedded, request, factors, out, bytes, threads)"},
    {"pull_back", py_pull_back, METH_VARARGS, "pull_back(batch, request, upstream, out, threads)"},
    {"markov", py_markov, METH_VARARGS, "markov(batch, request, binning, out, bytes, threads)"},
    {"shorten", py_shorten, METH_VARARGS, "shorten(batch, origins, count, means, threads)"},
    {},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native", "The CPU kernel.", 0, methods};

PyMODINIT_FUNC PyInit__native() { return PyModuleDef_Init(&definition); }
