// Accounts in standard containers, with transfers that are undone when they throw.
#include "../program.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <set>
#include <sstream>
#include <stdexcept>
#include <unordered_map>

namespace
{

class Ledger
{
    std::unordered_map<std::string, long> balances;
    std::deque<long> history;

    struct Undo {
        long &balance, old;
        bool is_needed;
        ~Undo()
        {
            if (is_needed)
                balance = old;
        }
    };

  public:
    APART void open(const std::string &name, long balance)
    {
        balances.emplace(name, balance);
    }

    APART void transfer(const std::string &from, const std::string &to, long amount)
    {
        long &source = balances.at(from);
        Undo undo{source, source, true};
        if ((source -= amount) < 0)
            throw std::range_error(from + " is overdrawn");
        balances.at(to) += amount;
        history.push_front(amount);
        undo.is_needed = false;
    }

    APART long spread()
    {
        std::set<long> sorted;
        for (const auto &account : balances)
            sorted.insert(account.second);
        std::stable_sort(history.begin(), history.end());
        return *sorted.rbegin() - *sorted.begin() +
               std::accumulate(history.begin(), history.end(), 0L);
    }
};

APART int carry_out(Ledger &ledger, std::istream &orders)
{
    int refused = 0;
    std::string from, to;
    for (long amount; orders >> from >> to >> amount;) {
        try {
            ledger.transfer(from, to, amount);
        } catch (const std::exception &error) {
            touch(error.what());
            refused++;
        }
    }
    return refused;
}

} // namespace

void workload()
{
    Ledger ledger;
    ledger.open("rent", 50);
    ledger.open("food", 20);
    std::istringstream orders("rent food 30 food rent 99 food nobody 1 food rent 5");
    keep(carry_out(ledger, orders));
    keep(ledger.spread());
}
