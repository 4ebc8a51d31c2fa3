#ifndef LOOKUP_H
#define LOOKUP_H

#include <string>

namespace shop
{

/* Only the unit that has its destructor describes it. */
struct Till {
    virtual ~Till();
    int coins = 17;
};

struct Stock {
    static constexpr int limit = 12;
    int count = 7;
};

template <class Item> struct Price {
    static Item usual;
};

template <class Item> Item Price<Item>::usual = sizeof(Item);

extern long visitors;
extern int aisles[];
Till *open_till();

} // namespace shop

#endif
