from benchmarks.sweep.timing import main

if __name__ == "__main__":
    main()
