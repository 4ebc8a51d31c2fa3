// One function for each way that C++ qualifies a name.
#define KEEP __attribute__((noinline))
#define MERGE inline __attribute__((always_inline))

volatile int sink;

namespace outer
{
namespace
{
struct Hidden {
    static MERGE void merged(int value)
    {
        sink = value; /* at merged */
    }
    static KEEP void kept(int value)
    {
        merged(value + 1); /* at kept */
    }
};
} // namespace

template <typename T> struct Box {
    KEEP Box()
    {
        sink = 2;
    }
    KEEP bool operator<(const Box &) const
    {
        return sink == 3;
    }
    template <int N> KEEP T get(T value)
    {
        return value * N + sink;
    }
};

KEEP void overloaded(int value)
{
    sink = value + 4;
}

KEEP void overloaded(const char *text)
{
    sink = *text;
}

static KEEP void internal(int value)
{
    sink = value + 5;
}

extern "C" KEEP void plain(int value)
{
    sink = value + 6;
}
} // namespace outer

KEEP void internal(int value)
{
    sink = value + 7;
}

int main(int argc, char **argv)
{
    auto lambda = [](int value) KEEP { sink = value + 8; };
    lambda(argc);
    outer::Hidden::kept(argc);
    outer::Box<long> box;
    outer::overloaded(argc);
    outer::overloaded(argv[0]);
    outer::internal(argc);
    outer::plain(argc);
    internal(argc);
    return box.get<3>(argc) + (box < box);
}
